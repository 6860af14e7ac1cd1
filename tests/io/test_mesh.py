from spintens.io.mesh import read_surface


def test_the_colours_of_an_obj_are_no_coordinates(tmp_path):
    path = tmp_path / "a.obj"
    path.write_text("v 0 0 0 1 0 0\nv 2 0 0 0 1 0\nv 0 0 3 0 0 1\nf 1 2 3\n")
    assert read_surface(path).area == 3
