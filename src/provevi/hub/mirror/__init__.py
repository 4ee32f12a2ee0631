"""The mirrors of members' machines: what each sends is checked, kept and cosigned."""
