"""`apitest model`: checking a user's script, or an exported model, on two builds."""
