"""Jobs that join the other layers: evaluate, inspect and the demo."""
