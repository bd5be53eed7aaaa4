"""Works out what a program does, and how often. It reads no file and runs none of the program."""
