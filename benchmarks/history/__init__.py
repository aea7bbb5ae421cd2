"""Years of made-up history, stored as the service would have stored them."""
