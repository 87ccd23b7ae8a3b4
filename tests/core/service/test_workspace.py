import pytest

from core.domain.incident_record import Verdict
from core.errors import MeterwatchError
from core.io.files import Upload
from core.service.workspace import Workspace
from tests.support.buildings import TIMEZONE
from tests.support.storage import import_meters, load_values, make_incident, make_meter, store_incidents


def test_read_only_workspace_refuses_changes(workspace, service):
    read_only = Workspace(workspace.directory, read_only=True)
    for change in (
        lambda: import_meters(read_only.get_site("School"), make_meter([1])),
        lambda: read_only.get_site("School").run_evaluation(),
        lambda: read_only.delete_site("School"),
        lambda: read_only.restore_backup(Upload("backup", workspace.create_backup_bytes())),
    ):
        with pytest.raises(MeterwatchError, match="ask an editor"):
            change()


def test_deleting_a_site_keeps_the_others(workspace, service):
    other = workspace.create_site("../School", TIMEZONE)
    for each in (service, other):
        import_meters(each, make_meter([1]))
        each.record_verdict(store_incidents(each, make_incident()), Verdict.REAL_FAULT)
    workspace.delete_site("school")
    assert (workspace.list_site_names(), load_values(other)) == (["../School"], [1])
    assert [record.verdict for record in other.list_incident_records()] == [Verdict.REAL_FAULT]
    assert other.inbox_directory == workspace.directory / "inbox" / "school-2"
    with pytest.raises(MeterwatchError, match="deleted"):
        service.load_site()


def test_renaming_keeps_the_inbox_and_refuses_a_duplicate_name(workspace, service):
    workspace.create_site("Library", TIMEZONE)
    assert service.load_site().name == "School"
    with pytest.raises(MeterwatchError, match="already a site"):
        workspace.rename_site("School", "library")
    renamed = workspace.rename_site("School", " SCHOOL ")
    assert (renamed.load_site().name, renamed.inbox_directory) == ("SCHOOL", service.inbox_directory)


def test_deleting_a_meter_deletes_its_incidents(service):
    import_meters(service, make_meter([1]), make_meter([2], name="Pool"))
    store_incidents(service, make_incident(), make_incident(name="Pool"))
    service.delete_meter("Gym")
    assert list(service.load_site().meters) == [each.incident.meter for each in service.list_incident_records()]
    assert load_values(service, "Pool") == [2]
