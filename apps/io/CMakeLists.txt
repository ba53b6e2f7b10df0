# One folder for each file format. text/ is what the readers of text share.
tessera_add_subdirectories()
