"""What people do to advisories and waivers."""
