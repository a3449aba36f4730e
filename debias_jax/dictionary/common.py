"""The commonest English words. A name made of these alone is seldom meant as a name."""

# A trained model's hints depend on this list, so changing it changes the run format.
COMMON_WORDS = """
a about after again against all almost along already also always am among an and another any anyone
anything are around as at away back be because been before being best better between big both but by
call came can come could day did do does doing done down during each early either end enough even
ever every everyone everything far feel few find first for found free friend from full fun game get
girl give go going gone good got great guy had happy has have having he help her here high him his
home hope how however i if in into is it its just keep know last late later least left less let life
like little live long look lot love made make man many may me might more morning most much must my
need never new next nice night no none nor not nothing now of off often oh ok old on once one only
or other our out over own people per place play please put real really right said same say see shall
she should show since so some someone something soon start still stop such take tell than thank that
the their them then there these they thing think this those though three through time to today
together tomorrow tonight too two under until up upon us use used very via wait want was watch way
we week well went were what when where whether which while who whose why will with within without
work world would year yes yet you your
"""
