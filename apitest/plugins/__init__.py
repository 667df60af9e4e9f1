"""Users' own APIs, backends and modes. Only workers and one helper process run a plug-in's code."""
