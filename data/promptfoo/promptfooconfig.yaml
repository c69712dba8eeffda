description: Sort Kettle & Leaf's messages into queues

prompts:
  - id: file://current.txt
    label: current
  - id: file://shorter.txt
    label: shorter

# Both providers are simulations, so this runs with no key. For a real model, write openai:NAME in their place.
providers:
  - id: file://simulations.py:classifier
    label: simulation

defaultTest:
  options:
    provider: file://simulations.py:grader
  assert:
    - type: is-json
    - type: javascript
      value: JSON.parse(output).category === context.vars.queue
      metric: queue
    - type: llm-rubric
      value: The reason points to something that the customer wrote.
      threshold: 0.8
      metric: reason
    - type: cost
      threshold: 0.001

tests:
  - description: double-charge
    vars: {queue: billing, message: I was charged twice for one tin of sencha.}
  - description: invoice
    vars: {queue: billing, message: "Could you send an invoice for order KL-1042?"}
  - description: declined-card
    vars: {queue: billing, message: My card was declined at the checkout.}
  - description: shipping-fee
    vars: {queue: billing, message: "Why was I charged for delivery on a $60 order?"}
  - description: late-parcel
    vars: {queue: shipping, message: My parcel is a week late.}
  - description: tracking
    vars: {queue: shipping, message: The tracking link shows nothing.}
  - description: new-address
    vars: {queue: shipping, message: Please send my order to my new address.}
  - description: unused-teapot
    vars: {queue: returns, message: I would like to return an unused teapot.}
  - description: cracked-cup
    vars: {queue: returns, message: The cup in my parcel was cracked.}
  - description: wrong-size
    vars: {queue: returns, message: "Can I exchange this kettle for the larger one?"}
  - description: brewing
    vars: {queue: product, message: "How long should I brew green tea?"}
  - description: caffeine
    vars: {queue: product, message: "Does hojicha have much caffeine?"}
