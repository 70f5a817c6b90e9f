"""From YAML to validated plugins and conditions. No data or model is read here."""
