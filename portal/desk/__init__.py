"""The line of customers' queries, and the advisors who answer them."""
