"""From a formula and a frame to encoded columns, for fitting and predicting alike."""
