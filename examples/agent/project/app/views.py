from auth import may_enter


def home(user: str) -> str:
    return "Welcome" if may_enter(user, {"admin"}) else "Please sign in"
