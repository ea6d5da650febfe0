"""Chain-of-thought faithfulness metrics, judged on chains whose faithfulness is known."""
