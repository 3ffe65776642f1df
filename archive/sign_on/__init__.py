"""Single sign-on by OpenID Connect: the provider, the accounts that it vouches for, and its groups' roles."""
