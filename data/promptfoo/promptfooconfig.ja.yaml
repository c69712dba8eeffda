description: Kettle & Leaf への問い合わせを窓口に振り分ける

prompts:
  - id: file://current.ja.txt
    label: 現行
  - id: file://shorter.ja.txt
    label: 短縮版

# プロバイダーはどちらもシミュレーションなので、APIキーはいりません。本物を使うには openai:モデル名 に書き換えます。
providers:
  - id: file://simulations.py:classifier
    label: simulation
    config: {heading: "問い合わせ:", found: "お客様が'{}'と書いています。", otherwise: [商品, ほかに当てはまる窓口がありません。]}

defaultTest:
  options:
    provider:
      id: file://simulations.py:grader
      config: {quotes: お客様の言葉を引用しています。, otherwise: お客様の言葉にふれていません。}
  assert:
    - type: is-json
    - type: javascript
      value: JSON.parse(output).category === context.vars.queue
      metric: queue
    - type: llm-rubric
      value: 理由が、お客様の書いた内容にもとづいている。
      threshold: 0.8
      metric: reason
    - type: cost
      threshold: 0.001

tests:
  - description: double-charge
    vars: {queue: 請求, message: 煎茶1缶の代金が二重に請求されています。}
  - description: invoice
    vars: {queue: 請求, message: 注文KL-1042の領収書を送ってもらえますか？}
  - description: declined-card
    vars: {queue: 請求, message: 購入の画面でカードが使えませんでした。}
  - description: shipping-fee
    vars: {queue: 請求, message: 6000円の注文なのに、配送料を請求されたのはなぜですか？}
  - description: late-parcel
    vars: {queue: 配送, message: 荷物が1週間も遅れています。}
  - description: tracking
    vars: {queue: 配送, message: 追跡のページに何も出ません。}
  - description: new-address
    vars: {queue: 配送, message: 新しい住所に送ってください。}
  - description: unused-teapot
    vars: {queue: 返品, message: 未使用の急須を返品したいです。}
  - description: cracked-cup
    vars: {queue: 返品, message: 荷物の中の湯のみが割れていました。}
  - description: wrong-size
    vars: {queue: 返品, message: このやかんを大きいものに交換できますか？}
  - description: brewing
    vars: {queue: 商品, message: 緑茶は何分くらい淹れればいいですか？}
  - description: caffeine
    vars: {queue: 商品, message: ほうじ茶にカフェインは多いですか？}
