"""Import-linter holds the layers. Within a layer, no modules import each other in a circle, even inside functions."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("penchant", "penchant_models", exclude_type_checking_imports=True, cache_dir=None)
    sorter = TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules})
    assert len([*sorter.static_order()]) == len(graph.modules) > 0
