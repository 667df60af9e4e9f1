"""PaddleAPITest's flags and files."""
