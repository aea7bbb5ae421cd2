"""Reading stays as cheap while history grows."""
