"""The language server. Only `protocol` knows the protocol."""
