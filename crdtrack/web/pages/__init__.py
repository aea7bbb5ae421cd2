"""The pages. Each module renders one, from the views of `reports`."""

from flask import Blueprint, Flask, render_template


def register_pages(app: Flask) -> None:
    pages = Blueprint("pages", __name__)
    pages.add_url_rule("/", "overview", lambda: render_template("layout.html"))
    app.register_blueprint(pages)
