"""What a name refers to: files, imports, scopes and classes. It needs no value to tell."""
