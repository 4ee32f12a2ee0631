from playwright.sync_api import expect


def test_the_signed_out_page_is_styled_though_it_can_load_nothing(origin, visit, faults):
    page = visit(origin)

    expect(page.locator("main")).to_have_css("border-top-style", "solid")
    assert page.request.get("/static/locked.css").status == 401
    assert all("status of 401" in fault for fault in faults)
    faults.clear()
