"""The Python half of the front end: what each name, call and value means in compiled code."""
