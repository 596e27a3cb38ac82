"""From a video file to the frames that extractors see. Runs in worker processes."""
