import pytest

import pointkit


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pointkit.read_points(tmp_path / name, **options)

    return read_content
