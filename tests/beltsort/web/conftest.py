from tests.beltsort.service.conftest import configure, model_file, sorter, start  # noqa: F401
