"""What a browser does to sign in, for Flask's test client."""

import re


def csrf(client, **request):
    """The hidden field of a form, as form data."""
    page = client.get("/sign-in", **request).text
    return {"csrf_token": re.search(r'name="csrf_token" value="([^"]+)"', page)[1]}


def sign_in(client, token, **form):
    return client.post("/sign-in", data=csrf(client) | {"token": token} | form)


def is_signed_in(client):
    return client.get("/api/v1/streams").status_code == 200
