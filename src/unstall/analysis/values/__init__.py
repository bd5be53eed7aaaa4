"""What each operation gives, and so what each call runs. The two are solved together."""
