"""One small synthetic study, as each text format spells it."""

import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

X, Y = np.array([[1.5, 0], [2, np.nan], [0, 7]]), ["u", "v", "u"]
TEXTS = {
    "a.gct": """#1.2
2\t3
Name\tDescription\ts1\ts2\ts3
g1\t12\t1.5\t2\t0
g2\tna\t0\t\t7
""",
    "b.gct": """#1.3
2\t3\t1\t1
id\tpos\ts1\ts2\ts3
y\tna\tu\tv\tu
g1\t9\t1.5\t2\t0
g2\t8\t0\tNaN\t7
""",
    "a.res": """Description\tAccession\ts1\t\ts2\t\ts3

2
d\tg1\t1.5\tP\t2\tA\t0\tA
d\tg2\t0\tA\t\tM\t7\tP
""",
    "a.txt": """!Series_title\t"t"
!Sample_characteristics_ch1\t"y: u"\t"age: 5"\t"y: u"
!Sample_characteristics_ch1\t"age: 7"\t"y: v"\t""
!series_matrix_table_begin
"ID_REF"\t"s1"\t"s2"\t"s3"
"g1"\t1.5\t2\t0
"g2"\t0\tnull\t7
!series_matrix_table_end
""",
    "a.arff": """% a comment
@relation r
@attribute g1 integer
@attribute class {u,v}
@attribute t string
@attribute g2 real
@data
1.5,u,'a b',0
2,v,c,?
{2 d,3 7}
""",
}


def assert_small(study):
    assert_array_equal(study.X.toarray() if sparse.issparse(study.X) else study.X, X)
    assert (list(study.y), list(study.feature_names)) == (Y, ["g1", "g2"])
