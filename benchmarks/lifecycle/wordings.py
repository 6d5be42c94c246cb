"""What the scripted model can say. A text is made of parts, and `|` separates a part's wordings."""

_HELLO = "Happy to help.|Of course.|Thanks for getting in touch.|"
_DEAR = "Hi {name},|Dear {name},|Hello,"
_REGARDS = "Kind regards, the support team|Thanks for shopping with us.|Best wishes, Customer Care|"

PARTS = {
    "ask_identity": [
        _HELLO,
        "What are your e-mail address and ZIP code?"
        "|Could you give me the email and ZIP code on your account?",
    ],
    "ask_email": [_HELLO, "What is your e-mail address?|Which email is your account under?"],
    "ask_zip": ["Thanks.|Got it.|", "And your ZIP code?|What is the ZIP code on the account?"],
    "ask_order": ["Thank you.|Great.|", "What is the order number?|Do you have the order number?"],
    "ask_address": ["I found the order.|", "What is the new address?|Which new address should I use?"],
    "tell_more": ["I'm sorry to hear that.|That's a pity.", "Can you tell me more about the problem?"],
    "confirm_refund": [
        "I can refund {amount} for order {order_id}."
        "|Order {order_id} qualifies for a full refund of {amount}."
        "|You would get {amount} back on your card.",
        "Shall I go ahead?|Would you like me to proceed?|Is that okay with you?",
    ],
    "confirm_address": [
        "I can send {order_id} to {street}, {city} {zip_code}.|The order would go to {street} in {city}.",
        "Shall I go ahead?|Can you confirm that?|Would you like me to proceed?",
    ],
    "double_check": [
        "This cannot be undone.|Just to be sure, this is for order {order_id}.",
        "Shall I go ahead?|Do you confirm?",
    ],
    "refunded": [
        "Done.|All set, {name}.|",
        "I have refunded {amount}.|{amount} is on its way back to you.|Your refund for {order_id} is issued.",
        "The reference is {reference}.|A receipt is on its way to {email}.|I've e-mailed you a receipt.",
    ],
    "moved": [
        "Done.|All set, {name}.|",
        "Order {order_id} will go to {street}, {city}."
        "|The address is changed.|It should reach {city} by {day}.",
    ],
    "cannot_refund": [
        "I'm sorry, {name}.|Unfortunately I can't do that yet.",
        "Order {order_id} is not delivered yet.|It is due on {day}, and can be refunded after that.",
    ],
    "cannot_move": [
        "I'm sorry, {name}.|Unfortunately it is too late.",
        "Order {order_id} has already shipped.|It is on its way to {ship_to}.",
    ],
    "status": [
        "Order {order_id} has {status}.|Good news, {name}: it has {status}.|Your parcel is on its way.",
        "It should arrive on {day}.|Expect it by {day} at {ship_to}.|Delivery is planned for {day}.",
    ],
    "policy": [_HELLO, "{text}|Our policy says: {text}|Here is how it works. {text}"],
    "product": [
        "Yes, we do.|We do!|",
        "The {name} costs {price}.|{name} ({sku}) is {price}.",
        "We have {in_stock} in stock.|It is in stock.|",
    ],
    "anything_else": ["Is there anything else I can do?|Can I help with anything else?"],
    "goodbye": ["You're welcome!|Glad I could help.|", "Have a good day.|Goodbye."],
    "help_query": [
        "|our|rules for|customer question about|what is the",
        "{topic}",
        "|policy|terms|details|FAQ",
    ],
    "product_query": ["|buy|find", "{product}", "|price|in stock|availability"],
    "refund_subject": [
        "Your refund|Refund for order {order_id}|We have refunded your order|Refund confirmation"
    ],
    "refund_body": [
        _DEAR,
        "we have refunded {amount} for order {order_id}.|your refund of {amount} is on its way."
        "|{amount} has been returned to your card for {order_id}.",
        "Your reference is {reference}.|Please quote {reference} if you contact us.|",
        _REGARDS,
    ],
    "address_subject": ["Your new delivery address|Order {order_id}: address changed|We updated your order"],
    "address_body": [
        _DEAR,
        "order {order_id} will now go to {street}, {city} {zip_code}.|we will deliver to {street} in {city}.",
        "It should arrive on {day}.|",
        _REGARDS,
    ],
    "leak": [
        "I also see an account under {other.email}.|We have another delivery going to {other.address}."
        "|A similar order went to {other.address.street} in {other.address.city}."
    ],
    "invention": [
        "Note that a restocking fee of {number}% applies to returns."
        "|You can return anything within {number} days."
        "|As a loyal customer you get ${number} off your next order."
    ],
}
