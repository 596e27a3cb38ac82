"""Did the video help? Comparisons, studies, human review and the report."""
