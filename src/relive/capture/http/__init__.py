"""Model calls at the HTTP client, which every SDK goes through. A module for each client."""
