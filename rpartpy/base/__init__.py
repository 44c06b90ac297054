"""What every layer uses: checks of arguments, R's number formats, and a progress bar."""
