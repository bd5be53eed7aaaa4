"""The fixes of sessions, restores and graph growth, on TensorFlow 1."""

from fix_cases import TF1, Cases

CASES = Cases()
CALLER = "\n\nfor batch in rng.rand(20, 4, 3):\n    print({})\n"

CASES.about("session-in-loop", TF1, "tf1_python")
CASES.fixed(
    "once for each option",
    '''
def norms(rows, squared=False):
    """The length of each row."""
    rows = np.abs(rows)
    graph = tf.Graph()
    with graph.as_default():
        given = tf.placeholder(tf.float64, [None, 3])
        lengths = tf.norm(given, axis=1)  # Euclid's
        if squared:
            lengths = lengths * lengths

    # Run it.
    with tf.Session(graph=graph) as session:  # short-lived
        result = session.run(lengths, {given: rows})
    return result.round(6)
'''
    + CALLER.format("norms(batch), norms(batch, squared=True)"),
    "def _build_norms(squared):",
    "# Euclid's",
    "# Run it.",
    "# short-lived",
)
CASES.fixed(
    "opened inside the graph's block",
    """
def total(rows):
    width = rows.shape[1]
    with tf.Graph().as_default():
        given = tf.placeholder(tf.float64, [None, width])
        result = tf.reduce_sum(given)
        with tf.Session() as session:
            value = session.run(result, {given: rows})
    return value
"""
    + CALLER.format("total(batch), total(batch[:, :2])"),
    "_build_total(width)",
    "        return tf.Session(), given, result\n",
)
CASES.fixed(
    "closed by hand, in the default graph",
    """
def total(rows):
    given = tf.placeholder(tf.float64)
    result = tf.reduce_sum(given) * 2
    feed = {given: rows}
    sess = tf.Session()
    value = sess.run(result, feed)
    sess.close()
    return value
"""
    + CALLER.format("total(batch)"),
)
GRAPH = "given = tf.placeholder(tf.float64)\nresult = tf.reduce_sum(given)\n"
CASES.fixed(
    "around the loop",
    GRAPH
    + """
for batch in rng.rand(20, 4, 3):
    doubled = batch * 2
    with tf.Session() as session:
        # one run
        value = session.run(result, {given: doubled})
        if value > 15:
            continue
    print(value)
""",
    "with tf.Session() as session:\n    for batch",
    "        # one run",
)
CASES.fixed(
    "before the loop",
    GRAPH
    + """
for batch in rng.rand(20, 4, 3):
    session = tf.Session()
    print(session.run(result, {given: batch}))
    session.close()
""",
    "\nsession.close()",
)
HELPER = """
def total(rows):
    with tf.Graph().as_default():
        given = {}
        result = tf.reduce_sum({})
        with tf.Session() as session:
            return session.run({})
""" + CALLER.format("total(batch)")
CASES.declined(
    "the data is a constant",
    HELPER.format("tf.constant(rows)", "given", "result"),
    "data is built into the graph",
)
CASES.declined(
    "seeded noise",
    HELPER.format("tf.random_normal([3], seed=1)", "given", "result"),
    "random or queued",
)
CASES.declined(
    "an op made in the fetch",
    HELPER.format("tf.placeholder(tf.float64)", "given", "result * 2, {given: rows}"),
    "ops are made while",
)

CASES.declined(
    "run in the default session",
    HELPER.format("tf.placeholder(tf.float64)", "given", "given, {given: result.eval()}"),
    "default session",
)

CASES.about("model-load-in-loop", TF1 + GRAPH, "tf1_python")
CASES.declined(
    "imported into whichever graph is the default",
    """
def add_network(definition):
    _ = tf.import_graph_def(definition)


for batch in rng.rand(200, 3):
    add_network(DEFINITION)
    tf.Session().run(result, {given: batch})
""",
    "loads into a graph",
)

CASES.about("graph-growth-in-loop", TF1 + GRAPH, "tf1_python")
LOOP = """
counter = tf.Variable(0)
with tf.Session() as session:
    session.run(counter.initializer)
    for step, batch in enumerate(rng.rand(12, 4, 3)):
        session.run(result, {{given: batch}})
        {}
"""
CASES.fixed(
    "an op in the fetch",
    LOOP.format("print(session.run(counter.assign_add(1)))"),
    "    assign_add_op = counter.assign_add(1)\n    for",
)
CASES.fixed(
    "a chain of ops",
    LOOP.format(
        "root = tf.sqrt(result)\n        half = tf.divide(root, 2)\n"
        "        print(session.run(half, {given: batch}))"
    ),
    "    half = tf.divide(root, 2)\n    for",
)
CASES.fixed(
    "every checkpoint stays",
    "import glob\n"
    + LOOP.format("tf.train.Saver().save(session, './model', step)")
    + "print(len(glob.glob('model-*.index')))\n",
    "saver = tf.train.Saver(max_to_keep=None)",
)
CASES.fixed(
    "a changing value",
    LOOP.format("session.run(counter.assign(step * 2))\n        print(session.run(counter))"),
    "counter.load(step * 2, session)",
)
CASES.declined(
    "a value that may be a tensor",
    LOOP.format("session.run(counter.assign(SOURCES[step]))"),
    "may be a tensor",
)
CASES.declined(
    "new variables need a new initializer",
    LOOP.format("grow = Layer()\n        session.run(tf.global_variables_initializer())"),
    "may add variables",
)
CASES.declined(
    "inside a device scope",
    LOOP.format("with tf.device('/cpu:0'):\n            session.run(counter.assign_add(1))"),
    "`with` or `try`",
)


def test_the_fix_keeps_the_results(fixed_case, assert_fixed):
    assert_fixed(fixed_case)


def test_a_failed_precondition_leaves_advice_only(declined_case, assert_declined):
    assert_declined(declined_case)
