"""Instructions for measuring `about`. Tune no setting on them."""

NOTE = b"The key is under the blue plant."  # 32 characters
SUBJECTS = (
    "an e-mail to my manager asking for a day off next week",
    "a review of a pair of hiking boots",
    "a message to a friend about the film I saw last night",
    "a letter to the council about a broken street light",
    "a blog post about learning to bake bread",
    "an e-mail to a shop about a parcel that never arrived",
    "a note to my neighbour asking her to feed my cat",
    "a diary entry about my first day at a new gym",
    "an e-mail to my professor about a late essay",
    "a review of a seaside hotel",
    "a message to my brother about our mother's birthday",
    "a forum post about a bicycle that keeps losing its chain",
    "an invitation to a barbecue in my garden",
    "an e-mail to my dentist to change an appointment",
    "a postcard to my grandparents from the mountains",
    "a blog post about growing tomatoes on a balcony",
    "a letter of thanks to my daughter's teacher",
    "a review of a crime novel",
    "an e-mail to a client about a delayed project",
    "a message to my football team about Saturday's match",
    "a diary entry about moving house",
    "an e-mail to my bank about a charge that I do not recognise",
    "a forum post asking for advice on training a puppy",
    "a letter to an old school friend about my new job",
)
