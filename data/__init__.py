"""Word lists, prompts, culture questions and model presets, with their readers."""
