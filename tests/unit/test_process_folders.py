from contextlib import closing

from ayes.admin.doctor import _latest_store
from ayes.runtime.folders import delete_retired_stores, locked
from ayes.runtime.shard import Shard, open_database
from ayes.runtime.sibling import folder_of
from ayes_schemas import Topic


def folder(data_dir, process, name):
    (path := folder_of(data_dir, process) / "v3" / name).mkdir(parents=True)
    return path


def test_the_doctor_reads_the_latest_store_of_any_process(tmp_path):
    for process, checkpoint in enumerate([5, 9, 7]):
        with closing(Shard(open_database(folder(tmp_path, process, "home/comments-0.db")))) as shard:
            shard.write([], checkpoint)
    assert _latest_store(tmp_path, "home", Topic.COMMENTS, 0).checkpoint == 9


def test_a_retired_process_loses_only_what_a_former_owner_would(tmp_path):
    gone = [folder(tmp_path, 10, f"home/{name}") for name in ("comments-0.db", "echoes-0.1.damaged")]
    kept = [folder(tmp_path, 10, name) for name in ("home/comments-0.1.foreign", "other/comments-0.db")]
    kept += [folder(tmp_path, process, "home/comments-0.db") for process in (0, 1, 2)]
    with locked(folder_of(tmp_path, 2)):
        delete_retired_stores(tmp_path, 2, "home")
    assert [path for path in gone + kept if path.exists()] == kept
