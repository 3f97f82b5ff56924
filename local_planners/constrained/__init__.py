"""Planning in steps that keep a constraint, with or without learned charts of it."""
