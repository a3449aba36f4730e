"""What a whole document says about its names: abbreviations, and agreement between places."""
