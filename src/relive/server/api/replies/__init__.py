"""The shapes of the replies, for the OpenAPI document. The tests hold every route's real reply to them."""
