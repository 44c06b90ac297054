"""What every layer uses: checks of arguments, public types, R's number formats, a progress bar."""
