"""`reproduce field`: what `adapt` does for real recordings, also when the target is skewed or lacks classes."""
