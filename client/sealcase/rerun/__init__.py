"""Run a sealed command again and judge the result. A laptop and a worker share this code."""
