from provevi.privacy.places import Places


def test_a_folder_may_be_named_by_its_url(home):
    home.create()
    places = Places(home, ["/code/a client"])
    assert places.allows("inside", ["file:///code/a%20client/app"]) is False
    assert places.allows("outside", ["file:///code/app"]) is True
