"""From records to scores, intervals and verdicts. No model or data is needed here."""
