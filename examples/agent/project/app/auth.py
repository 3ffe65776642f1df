def may_enter(user: str, members: set[str]) -> bool:
    return user.casefold() in members
