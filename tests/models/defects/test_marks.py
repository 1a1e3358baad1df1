import numpy as np
import pytest

from models.base.errors import BeltsortError
from models.base.pictures import list_pictures, write_picture
from models.defects.marks import Mark, read_marks

VOC = """<annotation><object><name>Pin hole</name>
<bndbox><xmin>50</xmin><ymin>25</ymin><xmax>100</xmax><ymax>75</ymax></bndbox></object></annotation>"""


def marks_in(folder, files):
    for name in ("a.PNG", "b.jpg"):
        write_picture(folder / name, np.zeros((100, 200), np.uint8))
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {path.name: marks for path, marks in read_marks(folder, list_pictures(folder)).items()}


@pytest.mark.parametrize(
    "files",
    [
        {"defects.csv": "file,kind,x,y,w,h\na.PNG,pin hole,50,25,50,50\n"},
        {"Defects.CSV": "\ufeffKind;File;X;Y;W;H;N\r\nPin Hole ;A.png;50,0;25;50;50;a\r\n;;;;;;\r\n"},
        {"defects.csv": 'file\tkind\tx\ty\tw\th\r\n"a.PNG"\tpin hole\t50\t25\t50\t50'.encode("utf-16")},
        {"a.XML": VOC, "._a.xml": b"\0"},
        {"a.txt": "1 0.375 0.5 0.25 0.5\r\n", "classes.txt": "open\npin hole\n"},
    ],
)
def test_every_form_gives_the_same_marks(tmp_path, files):
    assert marks_in(tmp_path, files) == {"a.PNG": [Mark("pin hole", (50, 25, 50, 50))], "b.jpg": []}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no photos with marked defects"),
        ({"defects.csv": "file,kind,x1,y1,x2,y2\n"}, "no column `x`"),
        ({"defects.csv": "file,kind,x,y,w,h\nc.png,open,1,1,5,5"}, "line 2: there is no photo"),
        ({"defects.csv": "file,kind,x,y,w,h\na.png,open,1,1,5"}, "line 2: it has too few"),
        ({"defects.csv": "file,kind,x,y,w,h\na.png,open,1,nan,5,5"}, "line 2"),
        ({"defects.csv": "file,kind,x,y,w,h\na.png,rayé,1,1,5,5".encode("cp1252")}, "not UTF-8"),
        ({"a.xml": VOC[:-9]}, "not a VOC file"),
    ],
)
def test_a_mistake_is_named(tmp_path, files, cause):
    with pytest.raises(BeltsortError, match=cause):
        marks_in(tmp_path, files)
