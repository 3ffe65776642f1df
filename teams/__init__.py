"""Teams, their people and tokens, and the gate that every request passes."""
