"""Every file, feed and query becomes typed batches here.

1. `reader.open_table` finds the `files`, and has one of `formats` open each as a `source.Source` of untyped batches.
2. `table.Table` joins the sources, and shows their batches to a `survey.Survey` of each column that is asked for.
3. A survey settles on a `conversion.Conversion`, which gives the column its type with the parsers in `values`.

`writer` and `destination` go the other way. `feeds` reads Adobe's Data Feeds, and `lists` a list from each line.
"""
