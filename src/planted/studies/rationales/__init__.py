"""Agreement with human rationales, faithfulness, and a test of the faithfulness metrics against planted truth."""
