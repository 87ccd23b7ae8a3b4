import pytest

from core.auth.config import read_sharing_file, validate_bind_address
from core.errors import MeterwatchError

GOOGLE_ISSUER = "https://accounts.google.com"
TENANT_ID, OBJECT_ID, GROUP_ID = (f"{digit * 8}-abcd-abcd-abcd-{digit * 12}" for digit in "123")
ENTRA_URL = f"https://login.microsoftonline.com/{TENANT_ID}/v2.0/.well-known/openid-configuration"


def make_claims(email, **claims):
    return {"is_logged_in": True, "email": email, "email_verified": True, **claims}


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        (make_claims("KIM@school.example"), "editor"),
        (make_claims("anyone@school.example", email_verified="true"), "viewer"),
        (make_claims("anyone@facilities.example"), "editor"),
        (make_claims("intern@facilities.example"), "viewer"),
        (make_claims("kim@school.example", email_verified=False), None),
        (make_claims("kim@school.example", email_verified="false"), None),
        (make_claims("\N{KELVIN SIGN}im@school.example"), None),
        (make_claims("kim@other-school.example"), None),
        (make_claims("kim@school.example.org"), None),
        (make_claims("school.example"), None),
        (make_claims(None), None),
        (make_claims("kim@school.example", is_logged_in=False), None),
        ({"is_logged_in": True, "email": "kim@school.example"}, None),
        (make_claims("kim@school.example", email_verified=None), None),
        (make_claims("kim@school.example", iss=GOOGLE_ISSUER, hd="school.example"), "editor"),
        (make_claims("kim@school.example", iss=GOOGLE_ISSUER), None),
        (make_claims("sam@gmail.com", iss=GOOGLE_ISSUER), "viewer"),
        (make_claims("kim@school.example", tid=TENANT_ID, oid=OBJECT_ID), None),
        (make_claims(None, sub="00uAb"), "editor"),
        (make_claims(None, sub="00uab"), None),
        (make_claims("id:00uAb"), None),
    ],
)
def test_claims_map_to_role(write_sharing_file, claims, role):
    viewers, editors = ["@school.example", "intern@facilities.example"], ["Kim@School.example", "@facilities.example"]
    viewers, editors = [*viewers, "sam@gmail.com"], [*editors, "id:00uAb"]
    assert read_sharing_file(write_sharing_file(viewers=viewers, editors=editors)).get_role(claims) == role


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"oid": OBJECT_ID}, "viewer"),
        ({"oid": OBJECT_ID, "roles": ["Energy.Edit"]}, "viewer"),
        ({"oid": "other", "roles": ["Energy.Edit"], "groups": [GROUP_ID]}, "editor"),
        ({"oid": "other", "groups": [GROUP_ID]}, "viewer"),
        ({"oid": "other", "hasgroups": True}, None),
        ({"sub": OBJECT_ID}, None),
        ({"oid": OBJECT_ID, "tid": GROUP_ID}, None),
        ({"oid": OBJECT_ID, "tid": None}, None),
    ],
)
def test_entra_grants_by_object_id_group_or_role_in_own_tenant(write_sharing_file, claims, role):
    viewers = [f"id:{OBJECT_ID.upper()}", f"group:{GROUP_ID}"]
    sharing = read_sharing_file(write_sharing_file(viewers, ["role:Energy.Edit"], server_metadata_url=ENTRA_URL))
    assert sharing.get_role({"is_logged_in": True, "tid": TENANT_ID} | claims) == role


def test_only_editors_and_viewers_are_not_limited_to_their_buildings(write_sharing_file):
    access = {"building_editors": ["ann@school.example"], "building_viewers": ["group:Caretakers"]}
    sharing = read_sharing_file(write_sharing_file(["@school.example", "group:Staff"], access=access))
    ann, bob = make_claims("Ann@school.example"), make_claims("", groups=["Staff", "Caretakers"])
    assert [sharing.get_role(ann), sharing.get_role(bob)] == ["building_editor", "building_viewer"]
    assert sharing.get_people(ann) == {"ann@school.example", "@school.example"}
    assert sharing.get_people(make_claims("cy@school.example")) is None
    assert sharing.get_people(make_claims("ann@school.example", email_verified=False)) == frozenset()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"viewers": [], "editors": []}, "at least one e-mail address"),
        ({"viewers": "kim@school.example"}, "must be a list"),
        ({"viewers": ["*"]}, "e-mail address or @domain"),
        ({"client_id": ""}, "non-empty string for client_id"),
        ({"cookie_secret": "hunter2"}, "at least 32"),
        ({"redirect_uri": "http://energy.school.example/oauth2callback"}, "must start with https"),
        ({"redirect_uri": "https://energy.school.example"}, "followed by /oauth2callback"),
        ({"server_metadata_url": "https://login.microsoftonline.com/common/v2.0/x"}, "your own Microsoft tenant"),
        ({"server_metadata_url": "https://login.microsoftonline.us/consumers/v2.0/x"}, "your own Microsoft tenant"),
        ({"server_metadata_url": ENTRA_URL}, "does not verify e-mail addresses.*id:OBJECT-ID"),
        ({"viewers": ["id:"]}, "start with id:"),
    ],
)
def test_unsafe_file_is_rejected_without_leaking_secrets(write_sharing_file, changes, message):
    with pytest.raises(MeterwatchError, match=message) as error:
        read_sharing_file(write_sharing_file(**changes))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("content", [b"", b"[auth", b"\xff\xfe[\x00", None])
def test_malformed_or_missing_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "people.toml").write_bytes(content)
    with pytest.raises(MeterwatchError, match=r"^people\.toml: "):
        read_sharing_file(tmp_path / "people.toml")


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.7", "localhost.school.example"])
def test_non_loopback_address_requires_sharing(write_sharing_file, address):
    with pytest.raises(MeterwatchError, match="must sign in"):
        validate_bind_address(address, None)
    validate_bind_address(address, read_sharing_file(write_sharing_file()))


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "localhost"])
def test_loopback_address_requires_no_sharing(address):
    assert validate_bind_address(address, None) is None
