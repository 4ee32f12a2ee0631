def test_an_error_page_keeps_the_banner(owner):
    owner.app.state.banner = "This is sample data."

    for path in ("/nowhere", "/sessions/nothing"):
        page = owner.get(path)
        assert (page.status_code, "This is sample data." in page.text) == (404, True)
