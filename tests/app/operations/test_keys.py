import pytest


def test_a_key_is_shown_once_and_is_nowhere_on_disk(cli, settings):
    key = cli.json("keys", "create", "--role", "server")["key"]
    assert key not in cli("keys", "list", "--json").stdout
    assert not any(key.encode() in file.read_bytes() for file in settings.home.iterdir())


def test_origins_are_stored_as_browsers_send_them(cli):
    key = cli.json("keys", "create", "--role", "browser", "--origin", "HTTPS://Shop.example:443/")
    assert key["origin"] == ["https://shop.example"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--role", "browser"], "needs an origin"),
        (["--role", "browser", "--origin", "*"], "not an origin"),
        (["--role", "server", "--origin", "https://shop.example"], "Only a browser key has origins"),
    ],
)
def test_origins_must_suit_the_role(cli, options, message):
    assert message in cli("keys", "create", *options, status=2).stderr


def test_rotation_keeps_the_id_and_the_token_secret(both_storages, cli):
    old = cli.json("keys", "create", "--role", "browser", "--origin", "https://shop.example")
    new = cli.json("keys", "rotate", old["id"])
    assert {field for field in old if old[field] != new[field]} == {"key"}
