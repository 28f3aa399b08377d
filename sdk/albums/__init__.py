"""One message spread over many covers, and joined again."""
