"""The parts of the personalisation experiment."""
