"""The simulator, replay, load test and demo."""
